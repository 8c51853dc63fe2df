//! Playbooks and roles as typed trees. Each task holds all that it inherits, so the engine never looks upwards.

mod arguments;
mod include;
pub mod keywords;
mod play;
mod reader;
mod role;
mod tags;
mod task;

pub use arguments::{Call, key_values};
pub use include::{Include, Included, Target};
pub use keywords::{Keyword, Keywords};
pub use play::{Play, load};
pub use reader::{Gathered, load_once};
pub use role::{Role, RoleRun};
pub use tags::Tags;
pub use task::{Action, Block, Meta, Task, Tasks};
