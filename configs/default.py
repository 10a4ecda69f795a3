"""The best answers for any graph, in a time that suits its size. Its settings are chosen from the graph."""

from ml_collections import ConfigDict
from ml_collections.config_dict import FieldReference

from stranse_jax.config.settings import FREE_GROUPS, SETTINGS, blank_settings


def get_config() -> ConfigDict:
    """Every setting of `config/settings.py`. One that is None is open."""
    config = ConfigDict({group: ConfigDict() for group in FREE_GROUPS})
    for name, value in blank_settings().items():
        *groups, own = name.split(".")
        place, setting = config, SETTINGS[name]
        for group in groups:
            if group not in place:
                place[group] = ConfigDict()
            place = place[group]
        place[own] = FieldReference(value, field_type=object if setting.function else setting.kind)
    return config
