//! Builds a selector's expression. From the loosest binding to the tightest, as in Artemis:
//! `OR`; `AND`; `=`, `<>` and `IS`; the other comparisons; sums; products; `NOT` and signs.

use std::cmp::Ordering;

use super::{
    Selector, SelectorError,
    evaluate::{AT_LEAST, AT_MOST, Expression, Value},
    like::Pattern,
    tokens::{self, Token},
};

type Parsed<T = Node> = Result<T, SelectorError>;

struct Node {
    expression: Expression,
    /// Evaluating and dropping recurse this far.
    depth: usize,
}

struct Parser {
    /// Reversed, so that the next is the last. [`Token::End`] is never taken.
    tokens: Vec<(usize, Token)>,
    nesting: usize,
}

pub(super) fn selector(text: &str) -> Parsed<Expression> {
    let mut parser =
        Parser { tokens: tokens::split(text)?.into_iter().rev().collect(), nesting: 0 };
    let node = parser.junction(true)?;
    parser.check(parser.tokens.len() == 1, "something unexpected")?;
    Ok(parser.condition(node)?.expression)
}

impl Parser {
    fn error(&self, problem: &'static str) -> SelectorError {
        SelectorError { offset: self.tokens.last().map_or(0, |(offset, _)| *offset), problem }
    }

    fn check(&self, holds: bool, problem: &'static str) -> Parsed<()> {
        if holds { Ok(()) } else { Err(self.error(problem)) }
    }

    fn eat(&mut self, any_of: &[&str]) -> Option<&'static str> {
        let Some(&(_, Token::Fixed(fixed))) = self.tokens.last() else { return None };
        any_of.contains(&fixed).then(|| self.tokens.pop()).map(|_| fixed)
    }

    fn expect(&mut self, fixed: &str, problem: &'static str) -> Parsed<()> {
        self.eat(&[fixed]).map(drop).ok_or_else(|| self.error(problem))
    }

    fn text(&mut self) -> Parsed<String> {
        match self.tokens.pop_if(|(_, token)| matches!(token, Token::Text(_))) {
            Some((_, Token::Text(text))) => Ok(text),
            _ => Err(self.error("a string is missing")),
        }
    }

    fn join<const N: usize>(
        &self,
        operands: [Node; N],
        build: impl FnOnce([Expression; N]) -> Expression,
    ) -> Parsed {
        let depth = operands.iter().map(|node| node.depth + 1).max().unwrap_or(0);
        self.check(depth <= Selector::MAX_DEPTH, "nested more than 64 deep")?;
        Ok(Node { expression: build(operands.map(|node| node.expression)), depth })
    }

    fn not(&self, negated: bool, node: Node) -> Parsed {
        if negated { self.join([node], |[one]| Expression::Not(one.into())) } else { Ok(node) }
    }

    fn condition(&self, node: Node) -> Parsed {
        let is_name = matches!(node.expression, Expression::Header(_) | Expression::Property(_));
        self.check(is_name || is_boolean(&node.expression), "a condition is missing").map(|()| node)
    }

    fn ordered(&self, node: Node) -> Parsed {
        let is_text = matches!(node.expression, Expression::Constant(Value::Text(_)));
        self.check(!is_text && !is_boolean(&node.expression), "only numbers have an order")
            .map(|()| node)
    }

    /// A run of `OR`s, or else of `AND`s.
    fn junction(&mut self, or: bool) -> Parsed {
        let keyword = if or { "OR" } else { "AND" };
        let mut parts = Vec::new();
        loop {
            parts.push(if or { self.junction(false)? } else { self.equality()? });
            if self.eat(&[keyword]).is_none() {
                break;
            }
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let depth = parts.iter().map(|part| part.depth).max().unwrap_or(0);
        let parts = parts
            .into_iter()
            .map(|part| Ok(self.condition(part)?.expression))
            .collect::<Parsed<_>>()?;
        self.join(
            [Node { expression: Expression::Junction { stops_at: or, parts }, depth }],
            |[junction]| junction,
        )
    }

    fn equality(&mut self) -> Parsed {
        let mut left = self.comparison()?;
        while let Some(operator) = self.eat(&["=", "<>", "IS"]) {
            let (negated, right) = if operator == "IS" {
                let negated = self.eat(&["NOT"]).is_some();
                self.expect("NULL", "NULL is missing")?;
                (negated, leaf(Expression::Constant(Value::Null)))
            } else {
                let right = self.comparison()?;
                let is_null =
                    |node: &Node| matches!(node.expression, Expression::Constant(Value::Null));
                self.check(!is_null(&left) && !is_null(&right), "NULL needs IS")?;
                (operator == "<>", right)
            };
            left = self
                .not(negated, self.join([left, right], |pair| Expression::Equal(pair.into()))?)?;
        }
        Ok(left)
    }

    fn comparison(&mut self) -> Parsed {
        let mut left = self.arithmetic(true)?;
        loop {
            if let Some(operator) = self.eat(&["<", "<=", ">", ">="]) {
                let accepted = match operator {
                    "<" => &[Ordering::Less],
                    "<=" => AT_MOST,
                    ">" => &[Ordering::Greater],
                    _ => AT_LEAST,
                };
                let right = self.arithmetic(true)?;
                let pair = [self.ordered(left)?, self.ordered(right)?];
                left = self.join(pair, |pair| Expression::Compare(accepted, pair.into()))?;
                continue;
            }
            let negated = self.eat(&["NOT"]).is_some();
            left = match self.eat(&["LIKE", "IN", "BETWEEN"]) {
                Some("LIKE") => self.like(left).and_then(|like| self.not(negated, like))?,
                Some("IN") => self.list(left).and_then(|list| self.not(negated, list))?,
                Some(_) => self.between(left, negated)?,
                None => {
                    return self.check(!negated, "LIKE, IN or BETWEEN is missing").map(|()| left);
                }
            };
        }
    }

    fn like(&mut self, left: Node) -> Parsed {
        let pattern = self.text()?;
        let escape = self.eat(&["ESCAPE"]).map(|_| self.text()).transpose()?;
        let escape = escape
            .map(|text| text.parse().map_err(|_| self.error("ESCAPE takes one character")))
            .transpose()?;
        self.join([left], |[text]| Expression::Like(text.into(), Pattern::new(&pattern, escape)))
    }

    fn list(&mut self, left: Node) -> Parsed {
        self.check(
            matches!(left.expression, Expression::Header(_) | Expression::Property(_)),
            "IN needs a name",
        )?;
        self.expect("(", "a list is missing")?;
        let mut list = std::collections::HashSet::from([self.text()?.as_str().into()]);
        while self.eat(&[","]).is_some() {
            list.insert(self.text()?.as_str().into());
        }
        self.expect(")", "a bracket is not closed")?;
        self.join([left], |[name]| Expression::In(name.into(), list))
    }

    fn between(&mut self, left: Node, outside: bool) -> Parsed {
        let low = self.arithmetic(true)?;
        self.expect("AND", "AND is missing")?;
        let high = self.arithmetic(true)?;
        let operands = [self.ordered(left)?, self.ordered(low)?, self.ordered(high)?];
        self.join(operands, |operands| Expression::Between { outside, operands: operands.into() })
    }

    /// A `sum`, or else a product.
    fn arithmetic(&mut self, sum: bool) -> Parsed {
        let operand =
            |parser: &mut Self| if sum { parser.arithmetic(false) } else { parser.nested() };
        let mut left = operand(self)?;
        while let Some(operator) = self.eat(if sum { &["+", "-"] } else { &["*", "/", "%"] }) {
            let right = operand(self)?;
            left =
                self.join([left, right], |pair| Expression::Arithmetic(operator, pair.into()))?;
        }
        Ok(left)
    }

    /// Every recursion of the parser passes through here.
    fn nested(&mut self) -> Parsed {
        self.check(self.nesting <= Selector::MAX_DEPTH, "nested more than 64 deep")?;
        self.nesting += 1;
        let node = self.unary();
        self.nesting -= 1;
        node
    }

    fn unary(&mut self) -> Parsed {
        let missing = self.error("a value is missing");
        let constant = |value| Ok(leaf(Expression::Constant(value)));
        match self.tokens.pop_if(|(_, token)| !matches!(token, Token::End)).ok_or(missing)?.1 {
            Token::Name(name) => Ok(leaf(Expression::name(&name))),
            Token::Text(text) => constant(Value::text(&text)),
            Token::Number(number) => constant(number),
            Token::Fixed("NULL") => constant(Value::Null),
            Token::Fixed(word @ ("TRUE" | "FALSE")) => constant(Value::Bool(word == "TRUE")),
            Token::Fixed("+") => self.nested(),
            Token::Fixed("-") => self
                .nested()
                .and_then(|node| self.join([node], |[one]| Expression::Negate(one.into()))),
            Token::Fixed("NOT") => {
                self.nested().and_then(|node| self.not(true, self.condition(node)?))
            }
            Token::Fixed("(") => {
                let node = self.junction(true)?;
                self.expect(")", "a bracket is not closed").map(|()| node)
            }
            Token::Fixed("XPATH" | "XQUERY") => {
                Err(SelectorError { problem: "XPATH and XQUERY are not supported", ..missing })
            }
            _ => Err(missing),
        }
    }
}

fn leaf(expression: Expression) -> Node {
    Node { expression, depth: 0 }
}

fn is_boolean(expression: &Expression) -> bool {
    use Expression::*;
    match expression {
        Constant(value) => matches!(value, Value::Bool(_) | Value::Null),
        Header(_) | Property(_) | Negate(_) | Arithmetic(..) => false,
        Compare(..) | Between { .. } | Equal(_) | Like(..) | In(..) | Not(_) | Junction { .. } => {
            true
        }
    }
}
