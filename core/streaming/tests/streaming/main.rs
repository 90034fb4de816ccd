mod engine;
mod flights;
mod rules;
mod worlds;
