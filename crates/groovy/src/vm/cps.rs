//! How Jenkins's engine runs Groovy. It rewrites methods and closures in continuation-passing style (CPS), so that it
//! can pause them. Java's code, `@NonCPS` methods, constructors and field initialisers stay *native*.
//!
//! Native code cannot call CPS code. Such a call throws a `CpsCallableInvocation`, which abandons the native code, and
//! the callee's result becomes the result of the last call that CPS code made. Jenkins calls this a method mismatch.

use super::Vm;
use crate::{Result, Thrown, Value};

const INVOCATION: &str = "com.cloudbees.groovy.cps.impl.CpsCallableInvocation";

// The hidden fields of a `CpsCallableInvocation`.
const CALLEE: &str = " callee";
const RETURNED: &str = " returned";
const THREW: &str = " threw";

/// The library methods that Jenkins has a CPS version of, and which can therefore call a CPS closure.
const TRANSLATED: &str = "any collect collectEntries collectMany collectNested combinations count countBy downto each \
    eachByte eachCombination eachMatch eachPermutation eachWithIndex every find findAll findIndexOf findIndexValues \
    findLastIndexOf findResult findResults flatten groupBy groupEntriesBy identity inject max min permutations \
    removeAll replaceAll replaceFirst retainAll reverseEach split step sum times upto use with";

/// The methods that only pass a call on, so that nothing is lost if they are abandoned.
const FORWARDING: [&str; 8] = ["call", "doCall", "run", "invokeMethod", "getProperty", "setProperty", "getAt", "putAt"];

/// What kind of code a branch is running.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    /// The host does not use CPS, so any code can call any other.
    Plain,
    Cps,
    Native,
    /// Native code whose caller cannot go on with another result, such as a constructor. It is described by the text.
    Strict(&'static str),
}

/// Whether the library method `name` of a text, or of any other value, can call a CPS closure.
fn can_call_cps_closure(name: &str, is_on_text: bool) -> bool {
    (is_on_text && name == "takeWhile") || TRANSLATED.split(' ').any(|translated| translated == name)
}

pub(super) fn is_invocation(thrown: &Thrown) -> bool {
    thrown.is_a(INVOCATION)
}

impl Vm {
    pub(crate) fn uses_cps(&self) -> bool {
        self.context != Context::Plain
    }

    fn in_context<T>(&mut self, context: Context, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = work(self);
        self.context = outer;
        result
    }

    /// Runs `work` as the native method `name`. If that calls CPS code, the result is the callee's.
    pub(crate) fn natively<T: From<Value>>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.context != Context::Cps {
            return work(self);
        }
        let invocation = match self.in_context(Context::Native, work) {
            Err(thrown) if is_invocation(&thrown) => thrown.0,
            result => return result,
        };
        let callee = invocation.field(CALLEE).unwrap_or_default();
        self.host.report_mismatch(name, callee.as_str().unwrap_or_default(), self.span());
        match invocation.field(THREW) {
            Some(Value::Object(exception)) => Err(Thrown(exception)),
            _ => Ok(invocation.field(RETURNED).unwrap_or_default().into()),
        }
    }

    /// Runs `work` as native code that fails if it calls CPS code. `description` names it in the message.
    pub(super) fn strictly<T>(&mut self, description: &'static str, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.context == Context::Cps { self.in_context(Context::Strict(description), work) } else { work(self) }
    }

    /// Runs `work` as CPS code, such as a step that waits. `callee` describes it in messages.
    pub fn as_cps(&mut self, callee: impl FnOnce() -> String, work: impl FnOnce(&mut Self) -> Result) -> Result {
        match self.context {
            Context::Plain | Context::Cps => work(self),
            Context::Strict(caller) => {
                let fix = "move the call into an ordinary method, or mark a method that uses no steps @NonCPS";
                Err(Thrown::new(INVOCATION, format!("on Jenkins, {caller} cannot call {}; {fix}", callee())))
            }
            Context::Native => {
                // Jenkins abandons the native code first. Running the callee first gives the same result.
                let outcome = self.in_context(Context::Cps, |vm| vm.without_saving(work));
                let invocation = Thrown::new(INVOCATION, ());
                invocation.0.set_field(CALLEE, callee().into());
                match outcome {
                    Ok(value) => invocation.0.set_field(RETURNED, value),
                    Err(halt) if halt.is_halt() => return Err(halt),
                    Err(thrown) => invocation.0.set_field(THREW, Value::Object(thrown.0)),
                }
                Err(invocation)
            }
        }
    }

    /// Calls a built-in method, which is native unless Jenkins has a CPS version of it.
    pub(super) fn call_library(&mut self, this: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        if let Some(value) = self.abandoned_for(name, std::slice::from_ref(this)) {
            return Ok(Some(value));
        }
        let has_closure = matches!(args.last(), Some(Value::Closure(_)));
        let is_translated = has_closure && can_call_cps_closure(name, this.as_text().is_some());
        if is_translated || FORWARDING.contains(&name) {
            return crate::library::call(self, this, name, args);
        }
        self.natively(name, |vm| crate::library::call(vm, this, name, args))
    }

    /// A GString makes its text only when native code, such as the step `name`, reads it. If that takes a CPS closure
    /// or `toString`, the reader is abandoned. This returns what it gives instead, if one of `values` is such a string.
    pub fn abandoned_for(&self, name: &str, values: &[Value]) -> Option<Value> {
        let first_result = values.iter().find_map(|value| match value {
            Value::GStr(string) => string.first_cps_result.clone(),
            _ => None,
        })?;
        self.host.report_mismatch(name, "a closure or a `toString` inside a string", self.span());
        Some(first_result.into())
    }

    /// Whether making the text of an interpolated value takes CPS code.
    pub(super) fn has_cps_text(&self, piece: &Value) -> bool {
        if self.context != Context::Cps {
            return false;
        }
        match piece {
            Value::Closure(closure) => closure.arity() == 0 && closure.is_cps(),
            Value::Object(object) => {
                let to_string = object.class.find_in_hierarchy(&mut |_, source| {
                    source.methods.get("toString")?.iter().find(|method| method.params.is_empty())
                });
                to_string.is_some_and(|method| !method.is_non_cps)
            }
            _ => false,
        }
    }
}
