from s15_profiles.profiles import VARIABLES


def overlay(parent, child):
    def server(settings):
        return [settings[key].value for key in ("model.provider", "model.base_url") if key in settings]

    keeps_model = server(parent | child) == server(parent)
    return {key: s for key, s in parent.items() if keeps_model or not key.startswith("model.")} | child


def check(settings):
    for name in settings.keys() - {"profile.parent", "tools.deny", *VARIABLES}:
        raise ValueError(f"{name} is not a setting.")


WRONG = {
    "overlay": lambda parent, child: parent | child,
    "check": lambda settings: check({k: s for k, s in settings.items() if not k.startswith("tools.")}),
}
