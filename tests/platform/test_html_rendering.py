from rubricate.platform.html_rendering import format_signed


def test_format_signed_keeps_sign_and_digit_of_small_weights():
    weights = [1.234, -0.031, 0.004, -0.0032, -0.0004, -1e-7, 0.0]
    expected = ["+1.23", "−0.03", "+0.004", "−0.003", "−0.0004", "0.00", "0.00"]
    assert list(map(format_signed, weights)) == expected
