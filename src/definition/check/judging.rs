//! The rules for how a job is judged: criteria, verdicts and attachments.

use indexmap::IndexSet;

use super::super::fault::Problem;
use super::super::options::{Key, Scope};
use super::super::{Criterion, Pattern, Work, is_verdict};
use super::{Checker, Manner, distinct, states};
use crate::hooks::Hook;
use crate::task::request::Stage;
use crate::task::{Attachment, AttachmentSpec};

const NEEDS_VERDICT: &str = "needs \"--verdict-label\" or the hook \"verdict\"";

impl Checker<'_> {
    pub(super) fn criteria(&mut self) -> Vec<Criterion> {
        let defaults = if self.manner == Manner::Request { ["clean", "changed"] } else { ["exit", "clean"] };
        self.settings.default_to(Key::SuccessCriterion, defaults);
        let (manner, finds_verdict) = (self.manner, self.finds_verdict());
        let expects_attachment = self.settings.is_meant(Key::AttachExpect);
        distinct(self.many(Key::SuccessCriterion, |text| {
            let criterion = Problem::choose("criterion", text, Criterion::ALL, Criterion::name)?;
            let obstacle = match criterion {
                Criterion::Changed => manner.why_not(Scope::Request).map(|reason| format!("is {reason}")),
                Criterion::Status => manner.why_not(Scope::Claiming).map(|reason| format!("is {reason}")),
                Criterion::Verdict if !finds_verdict => Some(NEEDS_VERDICT.to_owned()),
                Criterion::Attachment if !expects_attachment => Some(format!("needs {}", Key::AttachExpect)),
                _ => None,
            };
            obstacle.map_or(Ok(criterion), |obstacle| Err(format!("the criterion {text:?} {obstacle}").into()))
        }))
    }

    pub(super) fn allowed_verdicts(&mut self) -> Vec<String> {
        for key in [Key::StateVerdict, Key::VerdictAllow] {
            if self.settings.has(key) && !self.finds_verdict() {
                self.refuse(key, NEEDS_VERDICT);
            }
        }
        let targets = self.settings.values(Key::StateVerdict).iter();
        let mapped =
            targets.filter_map(|given| Some((states::verdict_target(&given.text).ok()?.0, given.origin.clone())));
        let mapped: Vec<_> = mapped.collect();
        if !mapped.is_empty() && !self.settings.is_meant(Key::VerdictAllow) {
            self.settings.0.remove(&Key::VerdictAllow);
            self.settings.default_to(Key::VerdictAllow, mapped.iter().map(|(word, _)| word).collect::<IndexSet<_>>());
        }
        let known = self.faults.len();
        let allowed: IndexSet<_> = self.many(Key::VerdictAllow, verdict).into_iter().collect();
        if self.faults.len() == known {
            for (word, origin) in mapped.iter().filter(|(word, _)| !allowed.is_empty() && !allowed.contains(word)) {
                let problem = Problem::new(format!("the verdict {word} is not among those of {}", Key::VerdictAllow));
                self.refuse_value(Key::StateVerdict, origin, problem.suggest(word, &allowed));
            }
        }
        allowed.into_iter().collect()
    }

    pub(super) fn attach_output(&mut self, work: Option<&Work>) -> Option<String> {
        let stages = [Stage::Waiting, Stage::Running, Stage::Failed];
        self.one(Key::AttachOutput, |text| match work {
            _ if text == Attachment::LOG_KIND => Err(format!("the kind {text:?} is that of the processing log").into()),
            Some(Work::Request(request)) if stages.iter().any(|stage| request.name.kind(*stage) == text) => {
                let problem = Problem::new(format!("an attachment of the kind {text:?} would be one more request"));
                Err(problem.hint(format!("use another kind, such as \"{}-output\"", request.name.as_str())))
            }
            _ => attachment_kind(text),
        })
    }

    pub(super) fn attach_expect(&mut self, output_kind: Option<&str>) -> Option<AttachmentSpec> {
        let output = output_kind.map(|kind| Attachment::new("text/plain", kind, None, ""));
        self.one(Key::AttachExpect, |text| match attachment_spec(text)? {
            spec if output.as_ref().is_some_and(|output| spec.matches(output)) => {
                Err(format!("matches the attachment of {}, which every job makes", Key::AttachOutput).into())
            }
            spec => Ok(spec),
        })
    }

    fn finds_verdict(&self) -> bool {
        self.settings.is_meant(Key::VerdictLabel) || self.layer.hook_origins.contains_key(&Hook::Verdict)
    }
}

pub(super) fn verdict(text: &str) -> Result<String, Problem> {
    let upper = text.to_uppercase();
    match text {
        _ if is_verdict(text) => Ok(upper),
        "ACTIVE" | "FAILED" => Err(format!("{text} is no verdict, because it is a reserved value of the tag").into()),
        _ if is_verdict(&upper) => Err(Problem::invalid(text, "an upper-case word").meant(&upper)),
        _ => Err(Problem::invalid(text, "an upper-case word")),
    }
}

pub(super) fn pattern(text: &str) -> Result<Pattern, Problem> {
    let regex = regress::Regex::new(text).map_err(|error| format!("invalid regular expression: {error}"))?;
    Ok(Pattern { source: text.to_owned(), regex })
}

pub(super) fn attachment_kind(text: &str) -> Result<String, Problem> {
    let rule = "a kind of letters, digits, \"_\", \".\", \":\" and \"-\", a letter or digit first";
    AttachmentSpec::is_kind(text).then(|| text.to_owned()).ok_or_else(|| Problem::invalid(text, rule))
}

pub(super) fn attachment_spec(text: &str) -> Result<AttachmentSpec, Problem> {
    let (mime, kind) = text.split_once(';').map_or((None, text), |(mime, kind)| (Some(mime), kind));
    let parse =
        |mime| AttachmentSpec::parse_mime(mime).ok_or_else(|| Problem::invalid(mime, "a MIME type, <type>/<subtype>"));
    Ok(AttachmentSpec { mime: mime.map(parse).transpose()?, kind: attachment_kind(kind.trim())? })
}
