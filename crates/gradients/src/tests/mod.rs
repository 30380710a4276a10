mod cases;
mod differences;
mod tape;
