"""parlai_empathy's way in: ParlAI imports a package of this name on start, if there is one."""

DEFAULT_DATAPATH = None


def finalize_registration(path_manager: object) -> bool:
    """Called once by `parlai.utils.io`. A true result would turn ParlAI's atomic saves off."""
    from parlai_empathy.plugin.registry import install

    install()
    return False
