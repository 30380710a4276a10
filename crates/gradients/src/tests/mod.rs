mod cases;
mod control;
mod coverage;
mod differences;
mod lists;
mod numerics;
mod sparse;
mod tape;
