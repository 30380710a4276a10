// > x float [4] -5 0.8 2.5 7
// < signed float [4] -1 1 -2 -1
// < unsigned float [4] 0 0 2 3
// < doubled float [4] -6 2 4 6
// < product float [] -3
!f = tensor<4xf32>
!i = tensor<4xi2>
!q = tensor<4xf4E2M1FN>
func.func @main(%x: !f) -> (!f, !f, !f, tensor<f32>) {
  %i = stablehlo.convert %x : (!f) -> !i
  %steps = stablehlo.constant dense<[1, 1, 1, -2]> : !i
  %sum = stablehlo.add %i, %steps : !i
  %signed = stablehlo.convert %sum : (!i) -> !f
  %u = stablehlo.convert %x : (!f) -> tensor<4xui2>
  %unsigned = stablehlo.convert %u : (tensor<4xui2>) -> !f
  %q = stablehlo.convert %x : (!f) -> !q
  %two = stablehlo.constant dense<2.0> : !q
  %twice = stablehlo.multiply %q, %two : !q
  %doubled = stablehlo.convert %twice : (!q) -> !f
  %dot = stablehlo.dot_general %i, %steps, contracting_dims = [0] x [0] : (!i, !i) -> tensor<i32>
  %product = stablehlo.convert %dot : (tensor<i32>) -> tensor<f32>
  return %signed, %unsigned, %doubled, %product : !f, !f, !f, tensor<f32>
}
