"""Properties, operators, panels and the viewport overlay.

Operators import what needs numpy when they run: loading it takes longer than all the rest of enabling the add-on.
"""
