mod cases;
mod differences;
