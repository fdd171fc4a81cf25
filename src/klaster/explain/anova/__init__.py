"""Analysis of variance of one response by one factor or several."""
