name: share
description: Ask several models, then report the brand's share of citations.

variables:
  brand:
  questions:  # a list, or one a line
  aliases: []
  facts: []
  competitors: []
  models: []  # empty: all that content_generator lists

stages:
  - name: ask
    agent: content_generator
    action: ask
    timeout_seconds: 1800
    retries: 1
    inputs:
      questions: ${questions}
      models: ${models}

  - name: report
    agent: citation_detector
    action: share
    inputs:
      answers: ${stages.ask.outputs.answers}
      brand: ${brand}
      aliases: ${aliases}
      facts: ${facts}
      competitors: ${competitors}
