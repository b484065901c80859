"""The aggregators that `mrjobs.agg` names, each written against `mrjobs.engine.fold`."""
