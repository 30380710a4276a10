mod cases;
mod control;
mod coverage;
mod differences;
mod lists;
mod sparse;
mod tape;
