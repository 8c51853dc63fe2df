//! Playbooks as typed trees. Each task holds all that it inherits, so the engine never looks upwards.

mod arguments;
mod keywords;
mod play;
mod task;

pub use arguments::Call;
pub use keywords::{Keyword, Keywords};
pub use play::{Play, load};
pub use task::{Action, Block, Task, Tasks};
