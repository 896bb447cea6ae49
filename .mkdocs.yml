# Build the manual with `mkdocs build --strict -f .mkdocs.yml`, or read it with `mkdocs serve -f .mkdocs.yml`.
site_name: rushlight
site_dir: build/manual
hooks: [docs/reference.py]
exclude_docs: reference.py
validation:
  anchors: warn
nav:
  - index.md
  - Guide:
      - five-operators.md
      - tensors.md
      - gradients.md
      - training.md
      - compiling.md
      - variants.md
      - distributed.md
      - moving-from-pytorch.md
  - Facts:
      - compatibility.md
      - performance.md
      - deployment.md
      - architecture.md
