"""Statistics of several features at once. All but HDDDM read the window's sample of rows."""
