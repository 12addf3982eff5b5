"""The neuro-symbolic backbones: NCR, NS-ICF and SR-PLR."""
