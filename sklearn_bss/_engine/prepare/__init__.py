"""From the rows to their covariance, rank and whitening."""
