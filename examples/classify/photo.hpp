#pragma once

#include <string>
#include <vector>

/// A PNG, JPEG, BMP or PNM file as timm's ImageNet models expect it: the central 95% of the shorter side, scaled to
/// `side` by `side` pixels and normalised. The values are in NHWC.
std::vector<float> load_photo(const std::string& path, int side);
