"""What arriving labels show of the model: broken labels, lasting harm, and a release that is worse than the rest."""
