"""The steps of a run, one to a module. `driftloop.pipeline.run` declares their order."""
