site_name: additive_bo
strict: true
theme: readthedocs
nav:
  - Getting started: index.md
  - Installing: install.md
  - Studies: studies.md
  - Use with Trieste: trieste.md
  - Use with GPflow: gpflow.md
  - Choosing a kernel: kernels.md
  - Explaining a model: explaining.md
  - The default optimiser: optimiser.md
  - Mathematics: mathematics.md
  - Benchmarks: benchmarks.md
  - Limits and troubleshooting: limits.md
  - Storage format: storage.md
  - API: api.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
