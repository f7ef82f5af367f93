"""Host tools for the Abel kernel: run, measure and analyse it beside Linux."""
