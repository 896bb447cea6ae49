"""Sentence embeddings with no PyTorch: `rushlight install sentence-transformers`, then run this with plain `python`."""

from sentence_transformers import SentenceTransformer

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
vectors = model.encode(["A lamp in the window", "A light to guide you home", "Quarterly tax returns"])
print(model.similarity(vectors[:1], vectors[1:]))
