// Predicts a job's GPU memory. Link memcast::estimate.
#pragma once

#include "estimator/advice.h"
#include "estimator/estimate.h"
#include "estimator/fit.h"
#include "estimator/inspect.h"
#include "report/chart.h"
#include "report/comparison.h"
#include "report/render.h"
