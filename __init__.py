"""Setpiece, the Blender extension. The imports wait, so that tools can walk this folder without Blender."""


def register() -> None:
    from .addon import registration

    registration.register()


def unregister() -> None:
    from .addon import registration

    registration.unregister()
