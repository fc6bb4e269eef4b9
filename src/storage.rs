use core::{fmt::Debug, hash::Hash};

/// What a packet keeps its strings and bodies in.
///
/// | Storage | Form | Cost | Get it with |
/// |---|---|---|---|
/// | `&[u8]` | borrowed | nothing | decoding a `Frame<&[u8]>`, or `borrowed()` |
/// | `Bytes` | shared | a reference count per field; keeps the read buffer alive | decoding a `Frame<Bytes>` |
/// | `Bytes` | detached | a copy per field | `detach()`, or `From<&str>` |
pub trait Storage: AsRef<[u8]> + Clone + Debug + Default + Eq + Hash {}

impl<T: AsRef<[u8]> + Clone + Debug + Default + Eq + Hash> Storage for T {}

/// Rebuilds a value over another kind of [`Storage`].
pub trait MapStorage {
    /// The same type over storage `C`.
    type With<C: Storage>;

    /// Passes each run of bytes through `store`, which must keep them as they are.
    fn map_storage<'a, C: Storage>(&'a self, store: impl Fn(&'a [u8]) -> C + Copy)
    -> Self::With<C>;
}

impl<T: MapStorage> MapStorage for Option<T> {
    type With<C: Storage> = Option<T::With<C>>;

    #[inline]
    fn map_storage<'a, C: Storage>(
        &'a self,
        store: impl Fn(&'a [u8]) -> C + Copy,
    ) -> Self::With<C> {
        self.as_ref().map(|value| value.map_storage(store))
    }
}

/// Implements [`MapStorage`] for types that have no storage.
macro_rules! without_storage {
    ($($name:ty),*) => {$(
        impl $crate::MapStorage for $name {
            type With<C: $crate::Storage> = Self;

            #[inline]
            fn map_storage<'a, C: $crate::Storage>(&'a self, _: impl Fn(&'a [u8]) -> C + Copy) -> Self {
                *self
            }
        }
    )*};
}

/// Implements [`MapStorage`], `borrowed` and `detach`, given how to rebuild `this` with `store`.
macro_rules! with_storage {
    ($name:ident, |$this:ident, $store:ident| $rebuild:expr) => {
        impl<B: $crate::Storage> $crate::MapStorage for $name<B> {
            type With<C: $crate::Storage> = $name<C>;

            #[inline]
            fn map_storage<'a, C: $crate::Storage>(
                &'a self,
                $store: impl Fn(&'a [u8]) -> C + Copy,
            ) -> $name<C> {
                let $this = self;
                $rebuild
            }
        }

        impl<B: $crate::Storage> $name<B> {
            /// The borrowed form, at no cost.
            #[inline]
            pub fn borrowed(&self) -> $name<&[u8]> {
                $crate::MapStorage::map_storage(self, |bytes| bytes)
            }

            /// A copy that can be kept without keeping the read buffer alive.
            pub fn detach(&self) -> $name<bytes::Bytes> {
                $crate::MapStorage::map_storage(self, bytes::Bytes::copy_from_slice)
            }
        }
    };
}

without_storage!(bool, i8, i32, i64, crate::Version);

pub(crate) use {with_storage, without_storage};
