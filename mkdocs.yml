site_name: headstart
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
nav:
  - index.md
  - first-study.md
  - Guides:
      - data.md
      - grammars.md
      - adding-a-model.md
      - python.md
      - test-a-language-model.md
      - pretraining.md
      - trees.md
      - clusters.md
      - corpus.md
  - Reference:
      - commands.md
      - studies.md
      - models.md
      - pretrained.md
      - features.md
      - syntax.md
      - parsing.md
      - benchmarks.md
      - verdicts.md
      - statistics.md
      - report.md
      - output.md
      - api.md
      - architecture.md
  - Measurements:
      - results.md
      - performance.md
