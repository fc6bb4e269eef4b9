/// Declares a code with named values that also holds the values it doesn't know.
macro_rules! open_enum {
    (
        $(#[$meta:meta])*
        pub struct $name:ident(pub $repr:ty) { $($constant:ident = $code:literal,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        pub struct $name(pub $repr);

        impl $name {
            $(
                #[doc = concat!("Code ", stringify!($code), ".")]
                pub const $constant: Self = Self($code);
            )*

            /// Every value that has a name.
            pub const NAMED: &'static [Self] = &[$(Self::$constant),*];

            /// The name of this value's constant, if it has one.
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, "{} ({})", self.name().unwrap_or("unknown"), self.0)
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(self, f)
            }
        }
    };
}

pub(crate) use open_enum;
