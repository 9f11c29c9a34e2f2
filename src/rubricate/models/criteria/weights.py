"""Coefficients of the linear model that gives a span's logit before any adjustment.

They were set by hand and checked on training splits. Coefficients fitted to one data set did no
better on it, and worse on the others.
"""

SIMILARITY_COEFS = {
    "embedding_similarity": 2.0,
    # With the question's embedding projected out.
    "residual_similarity": 2.0,
    # Weighted means over the variant's words.
    "semantic_recall": 4.0,
    "stem_recall": 1.5,
    "min_keyword_similarity": 1.0,
    # A weighted mean over the span's words.
    "semantic_precision": 1.0,
    # How far the span trails its best match with another concept.
    "embedding_similarity_deficit": -5.0,
    "semantic_recall_deficit": -5.0,
    # The part of the recall that comes from clauses that restate the question.
    "question_recall": -4.0,
    "missing_number_fraction": -1.5,
    "unmatched_negation": -4.0,
    "log_span_length": -0.3,
}
SIMILARITY_INTERCEPT = -5.1
# Unrelated words have no character n-grams in common, but have a positive embedding similarity.
CHAR_NGRAM_INTERCEPT = -3.6

ENTAILMENT_LOGIT_COEF = 0.2
CONTRADICTION_COEF = -2.0
# A neutral NLI prediction lowers the logit slightly, unless adjustments were fitted to labels.
ENTAILMENT_INTERCEPT = 0.8
ADJUSTED_ENTAILMENT_INTERCEPT = 1.3
