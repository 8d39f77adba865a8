//! A finding: a stable code, a severity, the numbers and the fix. `docs/findings.md` lists every code.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

macro_rules! codes {
    ($($severity:ident: $($code:ident),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum Code { $($($code),+),+ }

        impl Code {
            pub fn severity(self) -> Severity {
                match self { $($(Self::$code)|+ => Severity::$severity),+ }
            }
        }
    };
}

codes! {
    Error: InvalidSpec, TargetNotFound, TargetClaimed, HpaConflict, AdoptionContested, NameTaken, PdbBlocksEviction,
        MultiplePdbs;
    Warning: FloorAboveCeiling, QuotaExceeded, TargetAtZero, MetricUnavailable, MeasuredWithDiffers, Flapping,
        RecordsNotWritten, TemplateLacks, TemplateFieldOwned, TemplateReverted, HookTooShort, SleepCapped,
        DrainLimitTooShort, NoReadinessProbe, WeakReadinessProbe, MissingResourceRequest, ReplicasInGit,
        TargetHasController, LimitNotExpressible, ZonesUnknown, GuardrailHasNoData, InvalidOverride, ScalesToZero,
        QuotaNotFound, RolloutUnsafe, BodyLimitBuffers;
    Info: ExistingPdb, DrainLimitUnknown, HookWaitUnknown, WouldChange, NoHpaMetric;
}

impl Code {
    /// Only an edit can mend it.
    pub fn stalls(self) -> bool {
        matches!(self, Self::InvalidSpec | Self::TargetClaimed | Self::HpaConflict | Self::AdoptionContested)
    }

    pub fn finding(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { code: self, message: message.into(), fix: fix.into() }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub code: Code,
    pub message: String,
    pub fix: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}: {}. Fix: {}", self.code.severity(), self.code, self.message, self.fix)
    }
}
