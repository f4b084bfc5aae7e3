# metafor's side of pool.py: Rscript pool.R TABLE FULL. Prints JSON.
suppressMessages(library(metafor))
arguments <- commandArgs(trailingOnly = TRUE)
trials <- read.csv(arguments[1])

pooled <- function() {
  fit <- rma(measure = "RR", ai = events_intervention, n1i = n_intervention, ci = events_comparator,
             n2i = n_comparator, data = trials, method = "REML")
  confint(fit)
  c(fit$beta, fit$se, fit$tau2, if (arguments[2] == "1") leave1out(fit)$estimate)
}

# R's clock counts milliseconds, so a quick job is timed in a batch.
first <- sum(system.time(answer <- pooled(), gcFirst = FALSE)[1:2])
batch <- if (first < 0.3) 5 else 1
seconds <- sum(system.time(for (i in seq_len(batch)) pooled())[1:2]) / batch
cat(sprintf('{"seconds": %.6f, "answer": [%s]}\n', seconds, paste(sprintf("%.12f", answer), collapse = ", ")))
