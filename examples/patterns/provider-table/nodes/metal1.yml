classes: [node]
parameters:
  deployment_type: airgap
