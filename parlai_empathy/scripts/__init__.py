"""The `parlai empathy_*` commands. Every `parlai` command imports these modules, so they
import the rest of the package only inside `run`."""
