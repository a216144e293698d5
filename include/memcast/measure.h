// Measures a job's GPU memory on real CUDA. Link memcast::measure.
#pragma once

#include "report/chart.h"
#include "report/comparison.h"
#include "report/render.h"
#include "validate/measure.h"
#include "validate/monitors.h"
