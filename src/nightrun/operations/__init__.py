"""Operations: what people ask for, and who may ask."""
