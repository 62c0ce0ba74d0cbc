"""The one reconstruction type, the one bundle adjuster, and the residuals that plug into it."""
