site_name: betjax
site_description: Sequential two-sample testing by betting, in JAX
strict: true
use_directory_urls: false  # so that the site can be read from the disk

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the default is fetched from the web
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - The idea: index.md
  - Using it:
      - choosing.md
      - tables.md
      - sampling.md
      - effects.md
      - watching.md
      - checkpoints.md
      - command-line.md
      - default-test.md
      - neural.md
      - invariance.md
      - one-stream.md
  - Research:
      - core.md
      - extending.md
      - studies.md
      - competitors.md
      - theory.md
  - Reference:
      - results.md
      - architecture.md
      - paper.md
      - API reference:
          - Overview: api.md
          - api/data.md
          - api/recipes.md
          - api/core.md
          - api/parts.md
          - api/studies.md
