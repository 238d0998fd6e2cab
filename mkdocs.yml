site_name: keras_sae
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Keras models:
      - semi_supervised.md
      - few_labels.md
      - models.md
      - own_networks.md
      - layers.md
      - zoo.md
      - gaps_and_outliers.md
      - tuning.md
      - extending.md
  - Tables, text and photos:
      - tables.md
      - text_and_photos.md
      - command_line.md
      - page.md
      - labeling.md
      - projects.md
      - finding.md
      - label_files.md
      - trust.md
  - Running it:
      - serving.md
      - plots_and_export.md
      - datasets.md
      - backends.md
      - performance.md
  - Results:
      - Overview: results/index.md
      - The semi-supervised SAE: results/semi_supervised.md
      - results/transfer.md
      - Missing values and outliers: results/gaps_and_outliers.md
      - Tables: results/tables.md
      - Text and photos: results/text_and_photos.md
      - Trust and labeling: results/trust.md
      - Finding and exploring: results/finding.md
      - results/reproductions.md
      - results/benchmarks.md
  - api.md
  - contributing.md
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 3
            show_root_heading: true
            show_source: false
