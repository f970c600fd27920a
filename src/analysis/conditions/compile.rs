//! Turns a match condition into one whose only inputs are `Question`s.
//!
//! Only a part of each request is known, and a partial object would make `has()` lie. So each
//! question becomes a variable of its own, while `request` and `object` stay unbound.

use std::sync::{Arc, LazyLock};

use cel::{
    Env, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators},
};

use super::fields::{LABELS, PATHS, Question};
use crate::stack::with_deep_stack;

pub const MAX_LENGTH: usize = 8192;
pub const MAX_NESTING: u16 = 32;
/// The evaluator has no cost limit, so the product of the loops' ranges is bounded beforehand.
const MAX_ITERATIONS: usize = 10_000;
/// Assumed for a loop over anything but a list literal, such as labels or groups.
const ASSUMED_RANGE: usize = 64;
/// The functions that the evaluator is trusted to have, besides operators.
const FUNCTIONS: [&str; 5] = ["startsWith", "endsWith", "contains", "matches", "size"];

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Default)]
pub struct Compiled {
    pub expression: IdedExpr,
    pub questions: Vec<Question>,
    /// Whether it uses a variable or function that only the API server has.
    pub is_open: bool,
    /// Whether it has `&&` or `||`, whose other side can outweigh an error.
    pub forgives_errors: bool,
}

/// The variable that holds the answer to a question, in a field of the same name. An answer that
/// is absent then raises the error that it would on the server. No identifier is spelled so.
pub fn variable(question: usize) -> String {
    format!("answer {question}")
}

/// `None` if the expression is invalid or could be costly.
pub fn compile(source: &str) -> Option<Compiled> {
    if source.len() > MAX_LENGTH {
        return None;
    }
    let parse = || {
        let mut expression = ENV.parser().max_recursion_depth(MAX_NESTING).parse(source).ok()?;
        let mut compiled = Compiled::default();
        compiled.rewrite(&mut expression.expr, 0, 1)?;
        Some(Compiled { expression, ..compiled })
    };
    with_deep_stack(parse).ok()?
}

fn path_of(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) => {
            Some(format!("{}.{}", path_of(&select.operand.expr)?, select.field))
        }
        _ => None,
    }
}

fn known_path(expression: &Expr) -> Option<&'static str> {
    let path = path_of(expression)?;
    PATHS.into_iter().find(|&known| known == path)
}

fn object_named(expression: &Expr) -> Option<&'static str> {
    known_path(expression).filter(|path| !path.contains('.'))
}

fn question_in(expression: &Expr) -> Option<Question> {
    let is_test = matches!(expression, Expr::Select(select) if select.test);
    if let Some(path) = known_path(expression) {
        return Some(if is_test { Question::Has(path) } else { Question::Value(path) });
    }
    match expression {
        Expr::Select(select) if known_path(&select.operand.expr) == Some(LABELS) => {
            let key = select.field.clone();
            Some(if is_test { Question::HasLabel(key) } else { Question::Label(key) })
        }
        Expr::Select(select) => object_named(&select.operand.expr).map(Question::Within),
        Expr::Call(call) => question_in_call(call),
        _ => None,
    }
}

fn question_in_call(call: &CallExpr) -> Option<Question> {
    let [left, right] = &call.args[..] else { return None };
    match (call.func_name.as_str(), &left.expr, &right.expr) {
        (operators::INDEX, map, Expr::Literal(LiteralValue::String(key))) => {
            (known_path(map) == Some(LABELS)).then(|| Question::Label(key.inner().into()))
        }
        (operators::IN, Expr::Literal(LiteralValue::String(key)), map) => {
            (known_path(map) == Some(LABELS)).then(|| Question::HasLabel(key.inner().into()))
        }
        (operators::NOT_EQUALS, object, Expr::Literal(LiteralValue::Null)) => {
            object_named(object).map(Question::Has)
        }
        _ => None,
    }
}

/// Spells `a == null` as `!(a != null)`.
fn negate_null_test(expression: &mut Expr) {
    let Expr::Call(call) = expression else { return };
    let is_null = |operand: &IdedExpr| operand.expr == Expr::Literal(LiteralValue::Null);
    if call.func_name == operators::EQUALS && call.args.last().is_some_and(is_null) {
        call.func_name = operators::NOT_EQUALS.into();
        let args = vec![IdedExpr { expr: std::mem::take(expression), ..IdedExpr::default() }];
        let func_name = operators::LOGICAL_NOT.into();
        *expression = Expr::Call(CallExpr { func_name, target: None, args });
    }
}

impl Compiled {
    /// The expression that reads the answer to `question`.
    fn ask(&mut self, question: Question) -> Expr {
        let index =
            self.questions.iter().position(|asked| *asked == question).unwrap_or_else(|| {
                self.questions.push(question);
                self.questions.len() - 1
            });
        let holder = IdedExpr { expr: Expr::Ident(variable(index)), ..IdedExpr::default() };
        Expr::Select(SelectExpr { operand: holder.into(), field: variable(index), test: false })
    }

    /// `iterations` is how often the loops around `expression` may run it. Returns `None` if
    /// that is too costly.
    fn rewrite(&mut self, expression: &mut Expr, depth: u16, mut iterations: usize) -> Option<()> {
        if depth > MAX_NESTING {
            return None;
        }
        negate_null_test(expression);
        if let Some(question) = question_in(expression) {
            *expression = self.ask(question);
            return Some(());
        }
        let children: Vec<&mut IdedExpr> = match expression {
            Expr::Ident(name) => {
                self.is_open |= matches!(name.as_str(), "request" | "authorizer");
                Vec::new()
            }
            Expr::Select(select) => vec![&mut select.operand],
            Expr::Call(call) => {
                let name = call.func_name.as_str();
                self.is_open |= name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name);
                self.forgives_errors |=
                    [operators::LOGICAL_AND, operators::LOGICAL_OR].contains(&name);
                call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
            }
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => map
                .entries
                .iter_mut()
                .filter_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                    EntryExpr::StructField(_) => None,
                })
                .flatten()
                .collect(),
            Expr::Comprehension(each) => {
                let range = match &each.iter_range.expr {
                    Expr::List(list) => list.elements.len().max(1),
                    Expr::Select(_) => ASSUMED_RANGE,
                    _ => MAX_LENGTH,
                };
                iterations = iterations.saturating_mul(range);
                let shadows = matches!(each.iter_var.as_str(), "request" | "object" | "oldObject");
                // `map` and `filter` build lists, which a chain of them can grow exponentially.
                let builds_list = matches!(each.accu_init.expr, Expr::List(_));
                if iterations > MAX_ITERATIONS || shadows || builds_list {
                    return None;
                }
                let each = &mut **each;
                vec![
                    &mut each.iter_range,
                    &mut each.loop_cond,
                    &mut each.loop_step,
                    &mut each.result,
                ]
            }
            _ => Vec::new(),
        };
        children
            .into_iter()
            .try_for_each(|child| self.rewrite(&mut child.expr, depth + 1, iterations))
    }
}
