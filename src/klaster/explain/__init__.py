"""What sets groups apart: profiles, ANOVA, discriminant analysis, maps and factors."""
