use ff_framework::testing::{scalar, tensor, vector};
use ff_tensor::Code::InvalidArgument;

use super::op;

#[test]
fn beams_are_followed_back_and_end_at_the_end_token() {
    let parents = [0, 0, 0, 0, 1, 1, 2, 1, 2];
    let cases = [
        ("whole", parents, 3, 10, Ok([2, 2, 2, 6, 5, 6, 7, 8, 9])),
        ("longer than the steps", parents, 7, 10, Ok([2, 2, 2, 6, 5, 6, 7, 8, 9])),
        ("shorter", parents, 2, 10, Ok([1, 2, 2, 4, 5, 6, 10, 10, 10])),
        ("empty", parents, -1, 10, Ok([10; 9])),
        ("ended early", parents, 3, 6, Ok([2, 2, 2, 6, 5, 6, 6, 8, 6])),
        ("no such parent", [0, 0, 0, 0, 1, 1, 3, 1, 2], 3, 10, Err(InvalidArgument)),
        ("a negative one", [0, 0, 0, 0, -1, 1, 2, 1, 2], 3, 10, Err(InvalidArgument)),
    ];
    for name in ["GatherTree", "Addons>GatherTree"] {
        for (case, parents, length, end, want) in cases {
            let ids = tensor([3, 1, 3], [1, 2, 3, 4, 5, 6, 7, 8, 9]);
            let got =
                op(name).run([ids, tensor([3, 1, 3], parents), vector([length]), scalar(end)]);
            let want = want.map(|ids| tensor([3, 1, 3], ids));
            assert_eq!(got.map_err(|error| error.code()), want, "{case}");
        }
    }
}
