// Winograd's F(4, 7), derived at compile time.
//
// A product of polynomials with 4 and 7 coefficients is fixed by its values at ten points. Ten real
// points would lose two more digits than direct convolution, so two of them are +-i, which
// together take three real products. Correlation is the transpose of that algorithm.
#pragma once

namespace usvs::winograd {

constexpr int kTile = 4, kFilter = 7, kWindow = 10, kProducts = 11;

template <int Rows, int Columns>
struct Matrix {
  static constexpr int rows = Rows, columns = Columns;
  double at[Rows][Columns];

  constexpr Matrix<Columns, Rows> transposed() const {
    Matrix<Columns, Rows> result{};
    for (int i = 0; i < Rows * Columns; ++i) {
      result.at[i % Columns][i / Columns] = at[i / Columns][i % Columns];
    }
    return result;
  }
};

// Rows: the values at seven real points, the leading coefficient, and at i the real part, the
// imaginary part and their sum.
template <int Terms>
constexpr Matrix<kProducts, Terms> evaluation() {
  constexpr double kPoints[] = {0, 1, -1, 2, -2, 0.5, -0.5}, kCosines[] = {1, 0, -1, 0};
  Matrix<kProducts, Terms> m{};
  for (int k = 0; k < Terms; ++k) {
    for (int i = 0; i < 7; ++i) m.at[i][k] = k == 0 ? 1 : m.at[i][k - 1] * kPoints[i];
    m.at[7][k] = k == Terms - 1;
    m.at[8][k] = kCosines[k % 4];
    m.at[9][k] = kCosines[(k + 3) % 4];
    m.at[10][k] = m.at[8][k] + m.at[9][k];
  }
  return m;
}

// From the eleven products to the ten coefficients, by Gauss-Jordan elimination.
constexpr Matrix<kWindow, kProducts> interpolation() {
  const auto size = [](double value) { return value < 0 ? -value : value; };
  Matrix<kProducts, kWindow> left = evaluation<kWindow>();
  Matrix<kWindow, kProducts> right{};
  for (int i = 0; i < 9; ++i) right.at[i][i] = 1;
  right.at[8][9] = right.at[9][8] = right.at[9][9] = -1, right.at[9][10] = 1;
  const auto add_row = [&](int to, int from, double factor) {
    for (int k = 0; k < kWindow; ++k) left.at[to][k] += factor * left.at[from][k];
    for (int k = 0; k < kProducts; ++k) right.at[to][k] += factor * right.at[from][k];
  };
  for (int i = 0; i < kWindow; ++i) {
    for (int j = i + 1; size(left.at[i][i]) < 1e-3; ++j) add_row(i, j, 1);
    add_row(i, i, 1 / left.at[i][i] - 1);
    for (int j = 0; j < kWindow; ++j) {
      if (j != i) add_row(j, i, -left.at[j][i]);
    }
  }
  for (auto& row : right.at) {
    for (double& value : row) value = size(value) < 1e-9 ? 0 : value;
  }
  return right;
}

inline constexpr auto kInput = interpolation().transposed();
inline constexpr auto kOutput = evaluation<kTile>();
inline constexpr auto kOutputBack = kOutput.transposed();
inline constexpr auto kWeights = evaluation<kFilter>();
inline constexpr auto kWeightsBack = kWeights.transposed();

}  // namespace usvs::winograd
