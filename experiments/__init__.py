"""One short script per question. Run each as `python -m experiments.NAME`."""
