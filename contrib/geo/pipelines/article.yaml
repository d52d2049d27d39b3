name: article
description: From a topic, or the best of several for a brand and keywords, to a checked article.

variables:
  brand:
  keywords: []
  topic: ""  # empty: choose one
  documents: []
  rules: ""
  platform: ""
  language: auto

stages:
  - name: select
    agent: content_generator
    action: select_topic
    when: not ${topic}
    retries: 2
    inputs:
      brand: ${brand}
      keywords: ${keywords}
      documents: ${documents}
      language: ${language}

  - name: write
    agent: content_generator
    action: generate
    timeout_seconds: 1200
    retries: 2
    inputs:
      topic: ${topic}${stages.select.outputs.topic}  # one of the two is empty
      brand: ${brand}
      keywords: ${keywords}
      documents: ${documents}
      rules: ${rules}
      language: ${language}

  - name: humanize
    agent: deai_agent
    action: humanize
    timeout_seconds: 1200
    retries: 2
    inputs:
      text: ${stages.write.outputs.text}
      keep: ["${brand}"]

  - name: optimize
    agent: geo_optimizer
    action: optimize
    timeout_seconds: 600
    retries: 2
    inputs:
      text: ${stages.humanize.outputs.text}
      brand: ${brand}
      keywords: ${keywords}

  - name: check
    agent: geo_optimizer
    action: check
    inputs:
      text: ${stages.optimize.outputs.text}
      keywords: ${keywords}
      platform: ${platform}
      min_length: 800
      max_length: 2600  # an article's 2,000, with its new opening and FAQ
