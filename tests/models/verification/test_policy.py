from rubricate.models.verification.detection import Detection
from rubricate.models.verification.policy import LabeledDetection, VerificationPolicy

CLAIM = "The birch grew faster."


def make_detection(kind="contradiction", probability=1.0, is_verified=True):
    return Detection(
        kind=kind,
        start=0,
        end=1,
        conflicts_with=CLAIM,
        is_verified=is_verified,
        probability=probability,
    )


def fit_policy(outcomes, kind="contradiction", check_count=100):
    labeled = [
        LabeledDetection(make_detection(kind, probability), "", index, is_overlooked)
        for index, (probability, is_overlooked) in enumerate(outcomes)
    ]
    return VerificationPolicy.fit(labeled, {("", CLAIM): check_count})


def test_without_evidence_only_a_verified_detection_caps():
    policy = fit_policy([])
    assert policy.can_cap(make_detection())
    assert not policy.can_cap(make_detection(is_verified=False))


def test_one_overlooked_error_is_not_enough_to_stop_capping():
    assert fit_policy([(1.0, True)], "arithmetic").can_cap(make_detection("arithmetic"))


def test_overlooked_kind_stops_capping_and_other_kinds_still_cap():
    policy = fit_policy([(1.0, True)] * 3 + [(1.0, False)], "arithmetic")
    assert not policy.can_cap(make_detection("arithmetic"))
    assert policy.can_cap(make_detection("quantity"))


def test_false_alarms_raise_the_probability_needed_to_cap():
    policy = fit_policy([(0.92, True), (0.93, True), (0.94, True), (0.95, True), (0.99, False)])
    assert not policy.can_cap(make_detection(probability=0.93))
    assert policy.can_cap(make_detection(probability=0.99))


def test_claim_that_many_credited_answers_contradict_is_ignored():
    false_alarms = [(0.95, True)] * 4
    assert fit_policy(false_alarms, check_count=10).ignored_claims == {"": [CLAIM]}
    assert not fit_policy(false_alarms, check_count=100).ignored_claims
