// The recorded releases, each with its cuDNN and its CUDA. `make record-release` writes this.
{{2, 10}, 91002, {12, 9}},
{{2, 11}, 91900, {13, 0}},
{{2, 12}, 92000, {13, 0}},
{{2, 13}, 92000, {13, 0}},
{{2, 14}, 92400, {13, 0}},
{{2, 15}, 92600, {13, 2}},
{{2, 16}, 92801, {13, 2}},
