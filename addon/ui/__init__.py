"""Properties, operators, panels and the viewport overlay."""
