//! Answers planners' questions about other machines, such as a CA. All who ask one machine share its reads.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::fleet::Fleet;
use super::station::Station;
use crate::host::{AnyState, Inquiry, Mode, Planned, Stop};
use crate::remote::{Failure, Route};

#[derive(Default)]
pub struct Visits(Mutex<HashMap<Route, Arc<Desk>>>);

struct Desk {
    station: tokio::sync::Mutex<Station>,
    waiting: Mutex<Vec<Inquiry>>,
}

impl Fleet {
    pub async fn visit(&self, route: &Route, inquiry: &Inquiry, mode: Mode) -> Planned<AnyState> {
        self.member(&route.host).is_visited.store(true, Ordering::Relaxed);
        let open = || Arc::new(Desk { station: Station::new(self, route).into(), waiting: Mutex::default() });
        let desk = self.visits.0.lock().entry(route.clone()).or_insert_with(open).clone();
        desk.waiting.lock().push(inquiry.clone());
        let mut station = desk.station.lock().await;
        desk.waiting.lock().retain(|other| !other.is(inquiry));
        station.catch_up();
        loop {
            let answer = |station: &mut Station, inquiry: &Inquiry| {
                let mut predictions = station.predictions(mode);
                station.model.plan(&mut predictions, mode, |host| inquiry.answer(host)).map(|(answer, _)| answer)
            };
            match answer(&mut station, inquiry) {
                Err(Stop::Need) => {}
                Err(Stop::Failed(error)) => return Err(Stop::Failed(error.within(format_args!("on {}", route.host)))),
                other => return other,
            }
            let others = desk.waiting.lock().clone();
            others.iter().for_each(|other| _ = answer(&mut station, other));
            // The asker is not the one that is unreachable.
            if let Err(Failure::Unreachable(error) | Failure::Refused(error)) = station.read().await {
                return Err(Stop::Failed(error.within(format_args!("cannot ask {}", route.host))));
            }
        }
    }
}
