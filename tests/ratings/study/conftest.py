import pytest


@pytest.fixture
def lab(browser, on_loopback, make_study, responders, verdict):
    from study_lab import Lab

    with Lab(browser, on_loopback, make_study, responders, verdict) as lab:
        yield lab
