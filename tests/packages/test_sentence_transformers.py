"""sentence-transformers, with two small pretrained models."""

import pytest
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer, SparseEncoder, util
from sentence_transformers.sentence_transformer import losses

QUESTIONS = ["What do cats eat?", "How far away is the Moon?", "Who wrote Hamlet?"]
ANSWERS = ["Cats feed on meat and fish.", "The Moon is 384,000 km from Earth.", "Shakespeare is its author."]


@pytest.fixture
def model():
    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


def test_encode_and_search(model, agrees):
    questions, answers = (model.encode(texts, convert_to_tensor=True) for texts in (QUESTIONS, ANSWERS))
    hits = util.semantic_search(questions, answers, top_k=2)
    agrees(
        embeddings=questions[:, :4],
        similarity=model.similarity(questions, answers),
        hits=[[hit["corpus_id"] for hit in each] for each in hits],
    )


def test_a_saved_model_gives_the_same_embeddings(model, tmp_path):
    model.save(str(tmp_path), create_model_card=False)
    torch.testing.assert_close(SentenceTransformer(str(tmp_path)).encode(ANSWERS), model.encode(ANSWERS))


@pytest.mark.parametrize("name", ["MultipleNegativesRankingLoss", "CachedMultipleNegativesRankingLoss"])
def test_fine_tuning(name, model, agrees):
    criterion = getattr(losses, name)(model, scale=2.0)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-2)
    model.train()
    torch.manual_seed(0)
    history = []
    for _ in range(3):
        loss = criterion([model.preprocess(QUESTIONS), model.preprocess(ANSWERS)], None)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.item())
    agrees(losses=history, tolerance=1e-3)


def test_cross_encoder(agrees):
    ranking = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2").rank(QUESTIONS[1], ANSWERS)
    agrees(order=[hit["corpus_id"] for hit in ranking], scores=[hit["score"] for hit in ranking])


def test_sparse_encoder(agrees):
    model = SparseEncoder("sentence-transformers/all-MiniLM-L6-v2", max_active_dims=32)
    questions, answers = model.encode(QUESTIONS), model.encode(ANSWERS)
    assert questions.is_sparse
    agrees(
        similarity=model.similarity(questions, answers),
        pairwise=model.similarity_pairwise(questions, answers),
        distance=util.euclidean_sim(questions, answers),
        hits=[each[0]["corpus_id"] for each in util.semantic_search(questions, answers)],
        shared=model.intersection(questions[0], answers).to_dense().sum(1),
    )
