"""What everything else stands on: the pytree base class, numerics, kernels and scalers."""
