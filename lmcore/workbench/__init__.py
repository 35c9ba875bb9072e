"""Building, inspecting and measuring thesauri: what `lmcore thesaurus` runs."""
