use super::*;

#[test]
fn rouge_l() {
    check([
        (
            op("RougeL"),
            vec![
                texts(["a", "b", "c", "d"]),
                longs([0, 4, 4]),
                texts(["b", "x", "d", "y"]),
                longs([0, 3, 4]),
                scalar(0.5f32),
            ],
            Ok(vec![
                vector::<f32>([0.57142854, 0.0]),
                vector::<f32>([0.5, 0.0]),
                vector::<f32>([0.6666667, 0.0]),
            ]),
        ),
        (
            op("RougeL"),
            vec![
                texts(["a", "b", "c", "d"]),
                longs([0, 4, 4]),
                texts(["b", "x", "d", "y"]),
                longs([0, 3, 4]),
                scalar(-1.0f32),
            ],
            Ok(vec![
                vector::<f32>([0.5494506, 0.0]),
                vector::<f32>([0.5, 0.0]),
                vector::<f32>([0.6666667, 0.0]),
            ]),
        ),
        (
            op("RougeL"),
            vec![
                texts(["a", "b", "c", "d"]),
                longs([0, 4, 4]),
                texts(["b", "x", "d", "y"]),
                longs([0, 3, 4]),
                scalar(2.0f32),
            ],
            INVALID,
        ),
    ]);
}

#[test]
fn constrained_sequence() {
    check([
        (
            op("ConstrainedSequence")
                .attr("use_viterbi", true)
                .attr("use_log_space", false)
                .attr("use_start_and_end_states", false),
            vec![
                tensor::<f32>([2, 2, 2], [3.0, 2.0, 1.0, 9.0, 1.0, 1.0, 0.0, 0.0]),
                ints([2, 1]),
                bools([2, 2], [true, false, true, true]),
                vector::<f32>([]),
            ],
            Ok(vec![ints([1, 1, 1]), longs([0, 2, 3])]),
        ),
        (
            op("ConstrainedSequence")
                .attr("use_viterbi", false)
                .attr("use_log_space", false)
                .attr("use_start_and_end_states", false),
            vec![
                tensor::<f32>([2, 2, 2], [3.0, 2.0, 1.0, 9.0, 1.0, 1.0, 0.0, 0.0]),
                ints([2, 1]),
                bools([2, 2], [true, false, true, true]),
                vector::<f32>([]),
            ],
            Ok(vec![ints([0, 0, 1]), longs([0, 2, 3])]),
        ),
        (
            op("ConstrainedSequence")
                .attr("use_viterbi", true)
                .attr("use_log_space", true)
                .attr("use_start_and_end_states", true),
            vec![
                tensor::<f32>([2, 2, 2], [3.0, 2.0, 1.0, 9.0, 1.0, 1.0, 0.0, 0.0]),
                ints([2, 1]),
                bools([0], []),
                tensor::<f32>([3, 3], [0.0, -9.0, 0.0, 0.0, 0.0, -9.0, 0.0, 0.0, 0.0]),
            ],
            Ok(vec![ints([0, 0, 0]), longs([0, 2, 3])]),
        ),
        (
            op("ConstrainedSequence")
                .attr("use_viterbi", true)
                .attr("use_log_space", true)
                .attr("use_start_and_end_states", false),
            vec![
                tensor::<f32>([2, 2, 2], [3.0, 2.0, 1.0, 9.0, 1.0, 1.0, 0.0, 0.0]),
                ints([2, 1]),
                bools([2, 2], [false, false, false, false]),
                vector::<f32>([]),
            ],
            Ok(vec![ints([-1, -1, 1]), longs([0, 2, 3])]),
        ),
        (
            op("ConstrainedSequence")
                .attr("use_viterbi", true)
                .attr("use_log_space", false)
                .attr("use_start_and_end_states", false),
            vec![
                tensor::<f32>([2, 2, 2], [3.0, 2.0, 1.0, 9.0, 1.0, 1.0, 0.0, 0.0]),
                ints([2, 1]),
                bools([0], []),
                tensor::<f32>([2, 2], [1.0, -1.0, 1.0, 1.0]),
            ],
            INVALID,
        ),
        (
            op("ConstrainedSequence")
                .attr("use_viterbi", false)
                .attr("use_log_space", true)
                .attr("use_start_and_end_states", false),
            vec![
                tensor::<f32>([2, 2, 2], [3.0, 2.0, 1.0, 9.0, 1.0, 1.0, 0.0, 0.0]),
                ints([3, 1]),
                bools([0], []),
                vector::<f32>([]),
            ],
            INVALID,
        ),
    ]);
}

#[test]
fn max_spanning_tree() {
    check([
        (
            op("MaxSpanningTree").attr("forest", false),
            vec![ints([3]), tensor::<i32>([1, 3, 3], [1, 9, 0, 8, 2, 0, 3, 1, 7])],
            Ok(vec![ints([16]), tensor::<i32>([1, 3], [1, 2, 2])]),
        ),
        (
            op("MaxSpanningTree").attr("forest", true),
            vec![ints([3]), tensor::<i32>([1, 3, 3], [1, 9, 0, 8, 2, 0, 3, 1, 7])],
            Ok(vec![ints([18]), tensor::<i32>([1, 3], [1, 1, 2])]),
        ),
        (
            op("MaxSpanningTree").attr("forest", false),
            vec![ints([2]), tensor::<i32>([1, 3, 3], [1, 9, 0, 8, 2, 0, 3, 1, 7])],
            Ok(vec![ints([11]), tensor::<i32>([1, 3], [1, 1, -1])]),
        ),
        (
            op("MaxSpanningTree").attr("forest", false),
            vec![ints([4]), tensor::<i32>([1, 3, 3], [1, 9, 0, 8, 2, 0, 3, 1, 7])],
            INVALID,
        ),
        (
            op("MaxSpanningTree").attr("forest", false),
            vec![ints([2]), tensor::<f32>([1, 2, 2], [1.0, f32::NAN, f32::NAN, 1.0])],
            Err(Code::FailedPrecondition),
        ),
    ]);
}
